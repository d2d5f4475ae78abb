version: str
built_with_cuda: bool

class Error(RuntimeError): ...
