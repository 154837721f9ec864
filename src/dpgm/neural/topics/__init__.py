"""Topic models with an encoder network. Counts stay sparse, and likelihoods are taken at observed words only."""
