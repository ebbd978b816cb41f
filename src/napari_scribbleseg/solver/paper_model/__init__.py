"""The spatially varying colour distributions of Nieuwenhuis and Cremers (2013)."""
