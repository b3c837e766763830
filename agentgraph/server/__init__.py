"""A support graph over HTTP: chat, the operator's API and console, a webhook and metrics."""

from agentgraph.server.app import create_app, mount
from agentgraph.server.settings import ServerSettings

__all__ = ["ServerSettings", "create_app", "mount"]
