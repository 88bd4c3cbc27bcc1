name: retail
description: A fictional Kenyan retailer that sells by web, mobile, store and partner, in shillings and dollars.
timezone: UTC
