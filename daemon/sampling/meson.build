foreach part : ['ring', 'format', 'symbols', 'unwind', 'capture', 'profile']
  subdir(part)
endforeach
