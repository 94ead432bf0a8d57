"""Where and when did the weather matter to a black-box model's forecast?"""
