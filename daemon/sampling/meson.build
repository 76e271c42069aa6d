foreach part : ['ring', 'format', 'symbols', 'jit', 'lines', 'unwind', 'capture', 'profile']
  subdir(part)
endforeach
