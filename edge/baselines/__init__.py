"""Four baseline methods from other papers, which score short windows of video. The live path does not import them."""
