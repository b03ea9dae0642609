"""The loopback proxy: a request goes in as the host made it, and comes out showing the view."""
