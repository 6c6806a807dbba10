//! Adding, listing and refreshing servers.
