"""What the default methods share: transforms of the response, reference laws, and terms."""
