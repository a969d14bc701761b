//! Integration tests, through the OpenCL API.
