description: Finds flights
description_auto: false
