"""DC functions, expressions and their compiled evaluator."""
