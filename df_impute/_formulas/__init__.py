"""The one formula language, for `regress` and for `analysis=`."""
