"""From rows as a logger wrote them to evenly sampled recordings that can be trusted."""
