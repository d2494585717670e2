"""One module per model family: data in, optimisation problem out."""
