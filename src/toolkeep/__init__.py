"""toolkeep"""
