"""The local service, which renders the requests that hosts' extensions bring it."""
