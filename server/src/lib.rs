//! A running Cartographer KB and its MCP tools.
