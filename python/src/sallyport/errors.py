class SallyportError(Exception):
    """Sallyport's own error. A refusal is a result, and is never raised."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(code, message, status)
        self.code = code
        self.message = message
        self.status = status
        """The HTTP status, if the error came with one."""

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"
