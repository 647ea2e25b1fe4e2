"""What the sections share: data, servers, load and the report."""
