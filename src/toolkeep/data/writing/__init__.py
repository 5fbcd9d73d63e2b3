"""New examples, from templates or from a teacher."""
