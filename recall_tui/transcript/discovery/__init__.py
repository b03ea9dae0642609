"""The sessions on this machine. Each `Host` says where its own are; this package asks them all."""
