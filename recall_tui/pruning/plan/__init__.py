"""The operations, and the plan that they make. Start with `draft`, which defines every one."""
