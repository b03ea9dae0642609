"""A running agent: steering its requests, its tools and hooks, and starting it with them."""
