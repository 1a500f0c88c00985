"""Backbone creation through timm."""

from typing import Any

import timm

from edge.errors import EdgeError


def create_backbone(name: str, pretrained: bool, **options: Any) -> Any:
    """Create the timm model `name` with `options`, downloading its weights if `pretrained` is set."""
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        raise EdgeError(f"cannot load the backbone {name}: {str(error).splitlines()[0]}") from None
