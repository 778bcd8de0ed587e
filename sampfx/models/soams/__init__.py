"""Scale-specific objectness attention modules, which choose the windows."""
