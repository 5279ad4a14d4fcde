"""`shift` and `tipping_point`: what if answers are not missing at random?"""
