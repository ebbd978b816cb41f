"""The proximity priors of Bergbauer, Nieuwenhuis, Souiai and Cremers (2013)."""
