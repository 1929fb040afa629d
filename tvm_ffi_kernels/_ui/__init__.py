"""Tables, the progress line, and the flags that `tfk build` and `%%kernel` share."""
