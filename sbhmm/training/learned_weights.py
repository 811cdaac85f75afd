"""Learning."""


def learn_weights(*_: object) -> None: ...
