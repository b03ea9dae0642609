"""Who writes summaries: the person is asked once, when a block is first made."""
