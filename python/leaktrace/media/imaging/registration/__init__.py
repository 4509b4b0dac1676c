"""Finding where one picture lies in another."""
