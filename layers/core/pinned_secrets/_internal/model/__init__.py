"""What the product talks about: references, images, settings, revisions and problems. It calls no AWS API."""
