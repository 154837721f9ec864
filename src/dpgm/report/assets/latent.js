// A colour of the legend, once pressed, stands out in the latent space.
byId("legend")?.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  button.ariaPressed = button.ariaPressed !== "true";
  const pressed = [...byId("legend").querySelectorAll("[aria-pressed='true']")].map(({ className }) => className);
  for (const dot of byId("space").querySelectorAll("circle")) {
    dot.classList.toggle("dimmed", pressed.length > 0 && !pressed.includes(dot.classList[0]));
  }
});
