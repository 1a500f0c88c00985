from tests.support.gpu import fake_cuda, real_gpu  # noqa: F401
