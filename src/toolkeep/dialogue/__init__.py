"""What a conversation has established, and the decision to call, ask or decline. The messages are the state."""

NO_CALL_REPLY = "Sorry, I cannot help with that."
