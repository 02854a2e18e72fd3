"""The one exception that users see."""


class ConfeviError(Exception):
    """Something that the user can put right. The message gives the value, the requirement and the fix."""
