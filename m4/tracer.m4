have_tracer=no
