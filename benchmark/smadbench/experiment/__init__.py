"""From a protocol to its results: plan, search, fit, score and log."""
