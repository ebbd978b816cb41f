"""The default data term: appearance times position, refined by local colours. See docs/default-model.md."""
