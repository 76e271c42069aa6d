foreach part : ['ring', 'format', 'symbols', 'lines', 'unwind', 'capture', 'profile']
  subdir(part)
endforeach
