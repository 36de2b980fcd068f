"""Models in int8 on a CPU, without torch.

The graphs are written from the weights. Those of `torch.onnx.export` took 1.1 to 1.4 times as long at the
same fidelity, and ONNX Runtime's own quantisation left CLIP's patches at a cosine of 0.92 in place of 0.99.
"""
