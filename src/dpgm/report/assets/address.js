// The address (#topic-3) says which topic is chosen, so links and the back button work. This script comes last.
function followAddress() {
  const number = Number(location.hash.match(/^#topic-(\d+)$/)?.[1]);
  if (!rowOf.has(number)) return;
  showTopic(number);
  const { top } = byId("topic").getBoundingClientRect();
  if (top < 0 || top > 0.6 * innerHeight) byId("topic").scrollIntoView();
}

addEventListener("hashchange", followAddress);
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#topic-']");
  if (!link) return;
  // A link to the address that is already open fires no hashchange.
  if (link.getAttribute("href") === location.hash) followAddress();
  if (!byId("list").contains(link)) byId("topic").focus({ preventScroll: true });
});
byId("list").addEventListener("keydown", (event) => {
  const step = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const link = step && event.target.closest("li")?.[step]?.firstElementChild;
  if (!link) return;
  event.preventDefault();
  link.focus();
  location.replace(link.getAttribute("href"));
});

showTopic(data.first ?? rows[0].number);
followAddress();
