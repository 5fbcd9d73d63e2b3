"""The steps that change or score a store."""
