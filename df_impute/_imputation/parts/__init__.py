"""Runs made of smaller ones: one for each group (`by=`), or around kept draws (`keep=`)."""
