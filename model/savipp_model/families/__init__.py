"""One folder for each kind of model. Nothing outside asks which of them it has."""
