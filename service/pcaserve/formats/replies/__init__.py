"""Results to bytes, with one module a format."""

from pcaserve.formats.replies.reply import negotiate, write_reply
from pcaserve.formats.replies.results import Part

__all__ = ["Part", "negotiate", "write_reply"]
