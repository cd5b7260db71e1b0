"""The families of ops that pictures and diagnoses treat alike, by the ops' names."""

PRODUCTS = {"matmul", "linear", "convolution", "conv_transpose"}
CHANGING_NO_NUMBER = {"reshape", "permute", "cast", "copy", "broadcast"}
REARRANGING = {*CHANGING_NO_NUMBER, "index"}
