"""The retail shop of tau2-bench, written from its policy on agentgraph's public API."""
