//! The OAuth client of the Model Context Protocol.
