"""The `FileStore` of a server whose disk no other server can read."""

from turnfold_protocol.host import AttachmentInfo


class NoFiles:
    """Every path is empty, so views cite no transcript, and cite an attachment by its handle in the archive."""

    def transcript_path(self, key: str) -> str:
        return ""

    def has_transcript(self, key: str) -> bool:
        return False

    def append_transcript(self, key: str, text: str) -> None:
        """What leaves the view is in the archive."""

    def attachment_path(self, key: str, info: AttachmentInfo) -> str:
        return ""

    def write_attachment(self, key: str, info: AttachmentInfo, content: bytes) -> None:
        """Its original is committed with the plan that cites it."""

    def delete(self, key: str) -> bool:
        return False
