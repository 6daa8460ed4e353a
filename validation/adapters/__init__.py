"""One module per family of functions, each found by being here; see `validation.adapter`."""
