"""Every kind of `X` is read for what its values mean, whatever holds them."""
