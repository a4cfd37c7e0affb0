"""Work too quick to time once."""


def repeated(work, times=100):
    """A contender that does `work` many times, and gives its last answer."""

    def run(*arguments):
        for _ in range(times):
            answer = work(*arguments)
        return answer

    return run
