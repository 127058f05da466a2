class FilesDestination:
    pass
