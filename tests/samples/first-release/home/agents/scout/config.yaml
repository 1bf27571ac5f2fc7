description: Finds things
permissions:
  allow:
    - bash(git log*)
