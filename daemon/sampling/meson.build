foreach part : ['ring', 'format', 'symbols', 'capture', 'profile']
  subdir(part)
endforeach
